config:
  vmfit:clouds: [aws, gcp, azure]
  aws:region: us-east-1
  # Your own key goes here. Azure makes no VM without one.
  vmfit:sshPublicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIIpLU4+9HWCrvFg4KkHGBVTvFgSOtLgNORH7q/i0L7Hw placeholder
