"""The table of jobs and their states; starting, cancelling and recording them."""
