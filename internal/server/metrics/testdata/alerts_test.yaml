# Series have one sample a minute. A check that expects nothing is one that must not fire.
rule_files: [../../../../deploy/monitoring/alerts.yaml]
tests:
  - name: a hand-over pages nobody, and two standbys do
    interval: 1m
    input_series:
      - {series: 'lbreg_leader{pod="a"}', values: 1x4 0x20}
      - {series: 'lbreg_leader{pod="b"}', values: 0x5 1x4 0x14}
    alert_rule_test:
      - {alertname: LbregNoLeader, eval_time: 6m}
      - alertname: LbregNoLeader
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No lbreg bridge is running, so no balancer follows the cluster.
              runbook: docs/runbook.md#lbregnoleader

  - name: no process at all
    interval: 1m
    input_series:
      - {series: 'up', values: 1x10}
    alert_rule_test:
      - alertname: LbregNoLeader
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No lbreg bridge is running, so no balancer follows the cluster.
              runbook: docs/runbook.md#lbregnoleader

  - name: the data volume fills
    interval: 1m
    input_series:
      - {series: 'lbreg_history_writable{pod="a"}', values: 1x4 0x10}
    alert_rule_test:
      - {alertname: LbregHistoryNotWritten, eval_time: 4m}
      - alertname: LbregHistoryNotWritten
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: lbreg cannot write its event log, so changes to balancers are not recorded.
              runbook: docs/runbook.md#lbreghistorynotwritten

  - name: a reboot of the standby's node pages nobody, and its loss does
    interval: 1m
    input_series:
      - {series: 'lbreg_peers_on_other_nodes{pod="a"}', values: 1x4 0x9 1x4 0x40}
    alert_rule_test:
      - {alertname: LbregNoStandby, eval_time: 40m}
      - alertname: LbregNoStandby
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: lbreg has no working replica on a second node, so it would not survive the loss of its node.
              runbook: docs/runbook.md#lbregnostandby

  - name: the activators go, one by one
    interval: 1m
    input_series:
      - {series: 'lbreg_knative_activators_ready{pod="a"}', values: 2x2 1x2 0x5}
    alert_rule_test:
      - {alertname: LbregNoActivator, eval_time: 5m}
      - alertname: LbregNoActivator
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Knative activator is ready, so a function of lbreg that has scaled to zero cannot start.
              runbook: docs/runbook.md#lbregnoactivator

  - name: the snapshot ages
    interval: 1m
    input_series:
      - {series: 'lbreg_snapshot_age_seconds{pod="a"}', values: 30x4 60+60x10}
    alert_rule_test:
      - {alertname: LbregSnapshotStale, eval_time: 6m}
      - alertname: LbregSnapshotStale
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: lbreg's view of the cluster is out of date, so it changes nothing.
              runbook: docs/runbook.md#lbregsnapshotstale

  - name: a deposed leader's old view does not page
    interval: 1m
    input_series:
      - {series: 'lbreg_snapshot_age_seconds{pod="a"}', values: 600x10}
      - {series: 'lbreg_snapshot_age_seconds{pod="b"}', values: 20x10}
    alert_rule_test:
      - {alertname: LbregSnapshotStale, eval_time: 10m}

  - name: NATS blinks, then goes
    interval: 1m
    input_series:
      - {series: 'lbreg_nats_up{pod="a"}', values: 1 0 1 1 0x10}
    alert_rule_test:
      - {alertname: LbregNATSDown, eval_time: 3m}
      - alertname: LbregNATSDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: lbreg cannot use JetStream.
              runbook: docs/runbook.md#lbregnatsdown

  - name: only a registrar that is not suspended is overdue
    interval: 1m
    input_series:
      - {series: 'lbreg_resync_interval_seconds{pod="a"}', values: 300x20}
      - {series: 'lbreg_resync_interval_seconds{pod="b"}', values: 300x20}
      - {series: 'lbreg_registrar_sync_age_seconds{pod="a",registrar="web"}', values: 0+60x20}
      - {series: 'lbreg_registrar_sync_age_seconds{pod="a",registrar="paused"}', values: 0+60x20}
      - {series: 'lbreg_registrar_suspended{pod="a",registrar="web"}', values: 0x20}
      - {series: 'lbreg_registrar_suspended{pod="a",registrar="paused"}', values: 1x20}
    alert_rule_test:
      - {alertname: LbregSyncOverdue, eval_time: 10m}
      - alertname: LbregSyncOverdue
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, registrar: web}
            exp_annotations:
              summary: Registrar web has missed two resyncs.
              runbook: docs/runbook.md#lbregsyncoverdue

  - name: a long queue that moves is not stuck, and one that nobody pulls from is
    interval: 1m
    input_series:
      - {series: 'lbreg_queue_waiting{pod="a",function="status",lane="bulk"}', values: 900x20}
      - {series: 'lbreg_events_handled_total{pod="b",function="status",result="done"}', values: 0+50x20}
      - {series: 'lbreg_queue_waiting{pod="a",function="nodeevents",lane="urgent"}', values: 3x20}
    alert_rule_test:
      - {alertname: LbregQueueStuck, eval_time: 4m}
      - alertname: LbregQueueStuck
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, function: nodeevents}
            exp_annotations:
              summary: The function nodeevents has work and finishes none.
              runbook: docs/runbook.md#lbregqueuestuck

  - name: a function that only fails is stuck
    interval: 1m
    input_series:
      - {series: 'lbreg_queue_waiting{pod="a",function="reconcile",lane="urgent"}', values: 0x20}
      - {series: 'lbreg_events_handled_total{pod="a",function="reconcile",result="done"}', values: 7x20}
      - {series: 'lbreg_events_handled_total{pod="a",function="reconcile",result="error"}', values: 0+2x20}
    alert_rule_test:
      - alertname: LbregQueueStuck
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, function: reconcile}
            exp_annotations:
              summary: The function reconcile has work and finishes none.
              runbook: docs/runbook.md#lbregqueuestuck

  - name: a stalled registrar raises one alert, not two
    interval: 1m
    input_series:
      - {series: 'lbreg_registrar_stalled{registrar="web"}', values: 1x20}
      - {series: 'lbreg_registrar_ready{registrar="web"}', values: 0x20}
      - {series: 'lbreg_registrar_ready{registrar="api"}', values: 0x20}
      - {series: 'lbreg_registrar_ready{registrar="paused"}', values: 0x20}
      - {series: 'lbreg_registrar_suspended{registrar="paused"}', values: 1x20}
    alert_rule_test:
      - alertname: LbregRegistrarStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, registrar: web}
            exp_annotations:
              summary: Registrar web needs a person.
              runbook: docs/runbook.md#lbregregistrarstalled
      - {alertname: LbregRegistrarNotReady, eval_time: 10m}
      - alertname: LbregRegistrarNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, registrar: api}
            exp_annotations:
              summary: Registrar api is not Ready.
              runbook: docs/runbook.md#lbregregistrarnotready

  - name: removals are held for long
    interval: 1m
    input_series:
      - {series: 'lbreg_backends{registrar="web",state="held"}', values: 2x20}
      - {series: 'lbreg_backends{registrar="api",state="draining"}', values: 2x20}
    alert_rule_test:
      - {alertname: LbregRemovalsHeld, eval_time: 10m}
      - alertname: LbregRemovalsHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, registrar: web}
            exp_annotations:
              summary: A safeguard keeps backends of registrar web from leaving.
              runbook: docs/runbook.md#lbregremovalsheld

  - name: throttling counts as failure, and conflicts do not
    interval: 1m
    input_series:
      - {series: 'lbreg_provider_calls_total{balancer="one",operation="read",result="Throttled"}', values: 0+2x30}
      - {series: 'lbreg_provider_calls_total{balancer="one",operation="read",result="OK"}', values: 0+1x30}
      - {series: 'lbreg_provider_calls_total{balancer="two",operation="write",result="Conflict"}', values: 0+2x30}
    alert_rule_test:
      - alertname: LbregProviderErrors
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, balancer: one}
            exp_annotations:
              summary: Over a quarter of the calls to one fail.
              runbook: docs/runbook.md#lbregprovidererrors

  - name: writes turn slow
    interval: 1m
    input_series:
      - {series: 'lbreg_write_latency_seconds_bucket{le="300"}', values: 0+1x40 40x80}
      - {series: 'lbreg_write_latency_seconds_bucket{le="600"}', values: 0+1x120}
      - {series: 'lbreg_write_latency_seconds_bucket{le="+Inf"}', values: 0+1x120}
    alert_rule_test:
      - {alertname: LbregSlowWrites, eval_time: 40m}
      - alertname: LbregSlowWrites
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Changes take over five minutes to reach a balancer.
              runbook: docs/runbook.md#lbregslowwrites

  - name: a dead letter
    interval: 1m
    input_series:
      - {series: 'lbreg_dead_letters{pod="a"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: LbregDeadLetters, eval_time: 9m}
      - alertname: LbregDeadLetters
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: lbreg has parked messages that it cannot handle.
              runbook: docs/runbook.md#lbregdeadletters

  - name: one of two clusters loses its lbreg
    interval: 1m
    input_series:
      - {series: 'lbreg_leader{cluster="east", pod="a"}', values: 1x20}
      - {series: 'lbreg_leader{cluster="west", pod="b"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: LbregNoLeader, eval_time: 6m}
      - alertname: LbregNoLeader
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, cluster: west}
            exp_annotations:
              summary: No lbreg bridge is running, so no balancer follows the cluster.
              runbook: docs/runbook.md#lbregnoleader

  - name: new backends get time to pass their checks
    interval: 1m
    input_series:
      - {series: 'lbreg_registrar_degraded{pod="a", registrar="new", reason="NoHealthyBackend"}', values: 1x3 stale}
      - {series: 'lbreg_registrar_degraded{pod="a", registrar="down", reason="NoHealthyBackend"}', values: 1x20}
      - {series: 'lbreg_registrar_degraded{pod="a", registrar="throttled", reason="HealthUnavailable"}', values: 1x20}
    alert_rule_test:
      - alertname: LbregNoHealthyBackend
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, registrar: down}
            exp_annotations:
              summary: A backend set of registrar down has no healthy backend.
              runbook: docs/runbook.md#lbregnohealthybackend
      - alertname: LbregHealthUnavailable
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, registrar: throttled}
            exp_annotations:
              summary: The health of the backends of registrar throttled cannot be read.
              runbook: docs/runbook.md#lbreghealthunavailable
