"""From an endpoint as it was recorded to each sample's entry, time and status."""
