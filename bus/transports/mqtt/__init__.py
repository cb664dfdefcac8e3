from bus.transports.base import BusKind
from bus.transports.mqtt.options import OPTIONS, clean_options
from bus.transports.mqtt.topics import MQTT_SYNTAX
from bus.transports.mqtt.transport import MqttTransport

MQTT = BusKind("mqtt", "MQTT", MQTT_SYNTAX, MqttTransport, OPTIONS, clean_options)
