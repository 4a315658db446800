gate:
  id: novel-pattern-gate
  description: The change is the first of its type.
  when:
    signals: [novelty] # neither accepted before, nor in `known_change_types`
  approvers: 1
  timeout: 12 hours
  on_timeout: REJECT
