"""`python examples/convert_zoo.py FOLDER OUT`: every checkpoint below FOLDER, in two formats."""

import sys

import weightferry

report = weightferry.batch(sys.argv[1], sys.argv[2], to=["paddle", "safetensors"], level="weights")
for item in report["items"]:
    print(item["status"], item["destination"], item["reason"])
sys.exit(0 if report else 1)
