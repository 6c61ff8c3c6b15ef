"""What every format with Arrow types shares: its reader, its writer and its metadata."""
