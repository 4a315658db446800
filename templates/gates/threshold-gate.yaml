gate:
  id: threshold-gate
  description: A metric moves by more than a tenth, up or down.
  when:
    metric_movement: 0.1
  approvers: 1
  timeout: 24 hours
  on_timeout: Manual review required
