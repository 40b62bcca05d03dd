"""What any long computation needs: threads, compiled kernels, notices and cancellation."""
