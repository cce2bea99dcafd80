"""A bridge from OPC UA to MQTT."""
