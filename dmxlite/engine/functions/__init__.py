"""The functions of DMX. Each file holds some functions' declarations, binding and evaluation."""
