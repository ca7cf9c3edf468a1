"""The apps that ship with riclab. They use the public SDK alone."""

import os

# Unless this is set before onnxruntime loads, it makes a device id and reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
