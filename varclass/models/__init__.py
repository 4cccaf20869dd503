"""What every kind of model has: a file, a place to be kept, a training job, and explanations."""
