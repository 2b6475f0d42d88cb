"""The routes to the trunk, and tidying up afterwards."""
