machines:
  web: {instance_type: m6i.large, regions: [us-east-1, us-east-2, us-west-2]}
deployments:
  prod: {}
