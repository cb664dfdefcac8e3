# An order's way from the trading floor to the bank, which has a bus of its own.
buses:
  - {name: demo-bank, kind: local, writable: true, standby: true, description: "Simulated: the bank that pays for the demo's orders"}

streams:
  - name: DemoCash
    description: "Simulated: the cash leg of each settlement, on its way to the bank"
    columns: {payment: string, order_id: long, amount: float, currency: string}

adapters:
  - name: demo-cash
    direction: input
    bus: local
    subject: demo.settlements
    stream: DemoCash
    columns: {order_id: "`order`", amount: "ABS(legs[1].amount)", currency: "legs[1].asset"}

flows:
  - name: demo-order
    description: "Simulated: an order, from the trading floor until the bank has paid"
    keep: 1h
    steps:
      - {name: placed, bus: local, subject: demo.orders.new, key: id}
      - {name: filled, bus: local, subject: demo.orders.filled, key: id, within: 20s}
      - {name: booked, bus: local, subject: demo.settlements, key: "`order`", next_key: payment, within: 10s}
      - {name: sent to bank, bus: demo-bank, subject: payments.requested, key: payment, within: 10s}
      - {name: paid, bus: demo-bank, subject: payments.settled, key: payment, within: 10s}
      - {name: cancelled, bus: local, subject: demo.orders.cancelled, key: id, key_of: placed, ends: true}
      - {name: rejected, bus: local, subject: demo.orders.rejected, key: id, key_of: placed, ends: true}

rules:
  - name: demo-orders-pile-up
    description: "Simulated: more orders are stuck than the bank's reviews explain. Stop the program demo-bank to see it."
    monitor: flows
    set: flow = 'demo-order' AND stuck >= 10
    actions:
      - {action: client, params: {connection: demo}}
    severity: critical
