"""Runs xApps that were written for srsRAN's oran-sc-ric. docs/porting.md is the guide."""
