"""Getting and preparing what a model is trained on."""
