gate:
  id: high-risk-gate
  description: The change bears on security, or on core logic.
  when:
    signals: [risk] # such as a script, a permission, a safeguard or a `core` file
  approvers: 2
  timeout: 48 hours
  on_timeout: REJECT
