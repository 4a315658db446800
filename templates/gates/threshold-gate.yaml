gate:
  id: threshold-gate
  description: A metric moves far, up or down.
  when:
    metric_movement: 0.1 # a share of its baseline
  approvers: 1
  timeout: 24 hours
  on_timeout: Manual review required
