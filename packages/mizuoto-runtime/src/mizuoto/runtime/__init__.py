"""What torch engines run on. Import its modules by name: this package and `engine` do not import torch."""
