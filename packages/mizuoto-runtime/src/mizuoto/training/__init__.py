"""Fine-tuning for any torch engine. Import its modules by name: this package does not import torch."""
