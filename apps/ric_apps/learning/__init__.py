"""What the apps that learn have in common. Only `training` needs torch."""
