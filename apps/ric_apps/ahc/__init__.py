"""Multi-modal adaptive handover control: an rApp that ranks cells, and the xApp that acts on it. See docs/ahc.md."""
