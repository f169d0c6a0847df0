"""Small programs that partitioners have been known to get wrong."""
