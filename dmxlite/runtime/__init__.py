"""What any long computation needs: threads, kernels, notices, cancellation and safe writes."""
