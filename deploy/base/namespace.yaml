# An overlay that sets a namespace renames this object, so it sets no policy.
# It cannot be left out: whatever prunes would then delete the namespace of an earlier install.
apiVersion: v1
kind: Namespace
metadata:
  name: lbreg-system
