# A Prometheus rule file. docs/runbook.md has an entry for each alert.
groups:
  - name: lbreg
    rules:
      - alert: LbregNoLeader
        # Where one Prometheus has several clusters, each that had lbreg in the last day counts apart.
        expr: |
          (max by (cluster) (max_over_time(lbreg_leader[1d])) unless on (cluster) lbreg_leader == 1)
          or absent_over_time(lbreg_leader[1d])
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No lbreg bridge is running, so no balancer follows the cluster.
          runbook: docs/runbook.md#lbregnoleader

      - alert: LbregNoStandby
        expr: max without (instance, pod) (lbreg_peers_on_other_nodes) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: lbreg has no working replica on a second node, so it would not survive the loss of its node.
          runbook: docs/runbook.md#lbregnostandby

      - alert: LbregNoActivator
        expr: max without (instance, pod) (lbreg_knative_activators_ready) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No Knative activator is ready, so a function of lbreg that has scaled to zero cannot start.
          runbook: docs/runbook.md#lbregnoactivator

      - alert: LbregSnapshotStale
        expr: min without (instance, pod) (lbreg_snapshot_age_seconds) > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: lbreg's view of the cluster is out of date, so it changes nothing.
          runbook: docs/runbook.md#lbregsnapshotstale

      - alert: LbregNATSDown
        expr: max without (instance, pod) (lbreg_nats_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: lbreg cannot use JetStream.
          runbook: docs/runbook.md#lbregnatsdown

      - alert: LbregHistoryNotWritten
        expr: max without (instance, pod) (lbreg_history_writable) == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: lbreg cannot write its event log, so changes to balancers are not recorded.
          runbook: docs/runbook.md#lbreghistorynotwritten

      - alert: LbregSyncOverdue
        expr: |
          min without (instance, pod) (
            (lbreg_registrar_sync_age_seconds > ignoring (registrar) group_left () (2 * lbreg_resync_interval_seconds + 60))
            unless lbreg_registrar_suspended == 1
          )
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Registrar {{ $labels.registrar }} has missed two resyncs.
          runbook: docs/runbook.md#lbregsyncoverdue

      - alert: LbregQueueStuck
        expr: |
          (
            sum without (instance, pod, lane) (lbreg_queue_waiting) > 0
            or sum without (instance, pod, result) (rate(lbreg_events_handled_total{result="error"}[2m])) > 0
          )
          unless sum without (instance, pod, result) (rate(lbreg_events_handled_total{result=~"done|again"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The function {{ $labels.function }} has work and finishes none.
          runbook: docs/runbook.md#lbregqueuestuck

      - alert: LbregRegistrarStalled
        expr: max without (instance, pod) (lbreg_registrar_stalled) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Registrar {{ $labels.registrar }} needs a person.
          runbook: docs/runbook.md#lbregregistrarstalled

      - alert: LbregRegistrarNotReady
        expr: max without (instance, pod) (lbreg_registrar_ready == 0 unless lbreg_registrar_suspended == 1 unless lbreg_registrar_stalled == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Registrar {{ $labels.registrar }} is not Ready.
          runbook: docs/runbook.md#lbregregistrarnotready

      - alert: LbregNoHealthyBackend
        expr: max without (instance, pod, reason) (lbreg_registrar_degraded{reason="NoHealthyBackend"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A backend set of registrar {{ $labels.registrar }} has no healthy backend.
          runbook: docs/runbook.md#lbregnohealthybackend

      - alert: LbregHealthUnavailable
        expr: max without (instance, pod, reason) (lbreg_registrar_degraded{reason="HealthUnavailable"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The health of the backends of registrar {{ $labels.registrar }} cannot be read.
          runbook: docs/runbook.md#lbreghealthunavailable

      - alert: LbregRemovalsHeld
        expr: max without (instance, pod, state) (lbreg_backends{state="held"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A safeguard keeps backends of registrar {{ $labels.registrar }} from leaving.
          runbook: docs/runbook.md#lbregremovalsheld

      - alert: LbregProviderErrors
        expr: |
          sum without (instance, pod, operation, result) (rate(lbreg_provider_calls_total{result!~"OK|Conflict"}[10m]))
          / sum without (instance, pod, operation, result) (rate(lbreg_provider_calls_total[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the calls to {{ $labels.balancer }} fail.
          runbook: docs/runbook.md#lbregprovidererrors

      - alert: LbregSlowWrites
        expr: histogram_quantile(0.9, sum without (instance, pod) (rate(lbreg_write_latency_seconds_bucket[30m]))) > 300
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Changes take over five minutes to reach a balancer.
          runbook: docs/runbook.md#lbregslowwrites

      - alert: LbregDeadLetters
        expr: max without (instance, pod) (lbreg_dead_letters) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: lbreg has parked messages that it cannot handle.
          runbook: docs/runbook.md#lbregdeadletters
