"""The functions and result types that `notegram` exports for scripts and notebooks."""
