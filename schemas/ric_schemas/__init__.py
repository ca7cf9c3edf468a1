"""What travels between components: the messages, their codec and their JSON Schemas."""
