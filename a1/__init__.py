"""The A1 mediator, and the non-RT host that runs rApps."""
