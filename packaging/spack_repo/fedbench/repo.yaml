repo:
  namespace: fedbench
  api: v2.0
