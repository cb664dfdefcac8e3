from bus.transports.base import BusKind, Footprint
from bus.transports.mqtt.options import OPTIONS, clean_options
from bus.transports.mqtt.topics import MQTT_SYNTAX
from bus.transports.mqtt.transport import MqttTransport

_FOOTPRINT = Footprint(
    always='Where Busboard subscribes, a broker no longer tells an MQTT 5 publisher "no matching subscribers".'
)
MQTT = BusKind("mqtt", "MQTT", MQTT_SYNTAX, MqttTransport, OPTIONS, clean_options, _FOOTPRINT)
