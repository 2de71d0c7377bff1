"""Follows Flowprism's alerts on Kafka, and prints each incident as it opens and closes.

python consumer.py HOST:PORT [TOPIC]
"""

import json
import sys

from kafka import KafkaConsumer

servers, topic = [*sys.argv[1:], "flowprism.alerts"][:2]
seen: set[str] = set()  # a real consumer keeps these in its own database, and sets a group_id

for message in KafkaConsumer(topic, bootstrap_servers=servers, auto_offset_reset="earliest"):
    alert = json.loads(message.value)
    if alert["id"] in seen:  # delivery is at least once, and a repeat has the same id
        continue
    seen.add(alert["id"])
    if alert["status"] != "update":
        # Names come from the network: repr keeps them from steering the terminal.
        print(alert["incident"], alert["status"], alert["kind"], repr(alert["node"]), flush=True)
