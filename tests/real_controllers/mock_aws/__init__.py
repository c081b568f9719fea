"""As much of AWS as Karpenter's AWS provider and the VPC resource controller ask for."""
