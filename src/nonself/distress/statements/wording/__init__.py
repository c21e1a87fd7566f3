"""What labels, headings and dates say."""
