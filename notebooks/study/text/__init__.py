"""What the experiment on a fine-tuned transformer needs. Only this folder imports transformers."""
