"""Fine-tuning, as far as it needs no engine: the request, its data, its run folder and the model that it makes."""
