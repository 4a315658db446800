gate:
  id: breaking-change-gate
  description: The change alters what callers rely on.
  when:
    signals: [interface] # such as a name, a variable or an output format
  approvers: 1
  timeout: 24 hours
  on_timeout: REJECT
