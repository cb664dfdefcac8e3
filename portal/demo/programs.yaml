# The demo's traffic. `busboard up` starts these with --demo, and stops them without it.
programs:
  - name: demo-quotes
    kind: publisher
    description: "Simulated: a quote for each instrument in turn, as typed Rendezvous fields"
    iterations: 0
    rate: 16
    rows: &instruments
      - {desk: equity, symbol: ACME, low: 141.90, mid: 142.10, high: 142.30}
      - {desk: equity, symbol: BOLT, low: 37.35, mid: 37.45, high: 37.55}
      - {desk: equity, symbol: CRUX, low: 88.05, mid: 88.20, high: 88.35}
      - {desk: equity, symbol: DUNE, low: 256.40, mid: 256.75, high: 257.10}
      - {desk: equity, symbol: ECHO, low: 12.30, mid: 12.34, high: 12.38}
      - {desk: bond, symbol: GOV10Y, low: 98.55, mid: 98.62, high: 98.69}
      - {desk: bond, symbol: GOV2Y, low: 99.78, mid: 99.81, high: 99.84}
    messages:
      - subject: demo.quotes.${desk}.${symbol}
        format: rendezvous
        text: |
          {"symbol": "${symbol}", "bid": "${random(low, mid):F64}", "ask": "${random(mid, high):F64}",
           "size": "${choice(100, 200, 500, 1000, 2500):U32}", "firm": "${choice(true, true, true, false):BOOL}",
           "time": "${now:DATETIME}", "depth": "${choice(100 300 900, 200 200 1500, 500 800 400):I32ARRAY}",
           "venue": {"name": "SIMULATED", "host": "${host:IPADDR32}"}}
    variables: {host: 192.0.2.10}

  - name: demo-trader
    kind: publisher
    description: "Simulated: places orders"
    iterations: 0
    rate: 1.5
    rows: *instruments
    messages:
      - subject: demo.orders.new
        headers: &simulated ["source: simulated"]
        text: >-
          {"id":${counter},"symbol":"${symbol}","side":"${choice(buy, sell)}","qty":${random(1, 49)}00,"price":${random(low, high)},"account":{"desk":"${desk}","book":"${desk}-${random(1, 3)}"},"status":"new"}

  - name: demo-exchange
    kind: simulator
    description: "Simulated: fills, cancels or rejects each order, within eight seconds"
    subject: demo.orders.new
    responses:
      - {when: "id MOD 8 != 0", forward: true, subject: demo.orders.filled, headers: *simulated, delay: &wait "0.3 + id * 37 MOD 77 / 10.0", fields: {"*": "*", status: "'filled'"}}
      - {when: "id MOD 8 = 0 AND id MOD 32 != 0", forward: true, subject: demo.orders.cancelled, headers: *simulated, delay: *wait, fields: {"*": "*", status: "'cancelled'"}}
      - {when: "id MOD 32 = 0", forward: true, subject: demo.orders.rejected, headers: *simulated, delay: *wait, fields: {"*": "*", status: "'rejected'"}}

  - name: demo-back-office
    kind: simulator
    description: "Simulated: settles each filled order in two legs, and gives the time in Tokyo without an offset"
    subject: demo.orders.filled
    responses:
      - forward: true
        subject: demo.settlements
        headers: *simulated
        text: '{"order":0,"booked":"","legs":[{"asset":"","amount":0.0},{"asset":"USD","amount":0.0}]}'
        fields:
          order: id
          booked: LEFT(CAST($time + INTERVAL '9 hours' AS STRING), 19)
          legs[0].asset: symbol
          legs[0].amount: CASE side WHEN 'buy' THEN qty ELSE -qty END
          legs[1].amount: ROUND(CASE side WHEN 'buy' THEN -qty ELSE qty END * price, 2)

  - name: demo-caller
    kind: publisher
    description: "Simulated: calls three services, without waiting for their replies"
    iterations: 0
    rate: 4
    wait_for_replies: false
    rows:
      - {service: pricing, least: 20000, most: 50000}
      - {service: risk, least: 40000, most: 80000}
      - {service: booking, least: 60000, most: 120000}
    messages:
      - subject: demo.requests.${service}
        reply: _INBOX.demo.${counter}
        headers: *simulated
        text: '{"id":${counter},"service":"${service}","symbol":"${choice(ACME, BOLT, CRUX)}","work_us":${random(least, most)}}'

  - name: demo-services
    kind: simulator
    description: "Simulated: answers the calls and reports each. Risk is slow for 25 s in every three minutes."
    subject: demo.requests.*
    responses:
      - reply: true
        headers: *simulated
        delay: &took "work_us * CASE WHEN service = 'risk' AND id MOD 720 BETWEEN 120 AND 220 THEN 9 ELSE 1 END / 1e6"
        fields: {id: id, ok: id MOD 61 != 0, price: 100 + id MOD 17 / 4.0}
      - forward: true
        headers: *simulated
        delay: *took
        fields:
          $subject: "'demo.calls.' || service"
          id: id
          service: service
          duration_us: work_us * CASE WHEN service = 'risk' AND id MOD 720 BETWEEN 120 AND 220 THEN 9 ELSE 1 END
          ok: id MOD 61 != 0
          timestamp: $time

  - name: demo-payments
    kind: publisher
    description: "Simulated: sends payments with certified delivery"
    iterations: 0
    rate: 1
    certified: {name: demo-payments, ledger: demo-payments.ledger, listeners: [demo-bookkeeper]}
    messages:
      - subject: demo.payments
        headers: *simulated
        text: '{"id":${counter},"amount":${random(100, 9999.99)},"currency":"${choice(EUR, GBP, USD)}"}'

  - name: demo-bookkeeper
    kind: subscriber
    description: "Simulated: confirms each payment. Stop it for a while, and it still gets them all."
    subject: demo.payments
    certified: {name: demo-bookkeeper, ledger: demo-bookkeeper.ledger}

  - name: demo-meters
    kind: publisher
    description: "Simulated: two meters report their totals, which begin again when this program does"
    iterations: 0
    rate: 1
    rows: [{meter: hall}, {meter: servers}]
    messages:
      - {subject: "demo.meters.${meter}", headers: *simulated, text: '{"meter":"${meter}","total":${counter}${random(0, 9)}}'}

  - name: demo-devices
    kind: publisher
    description: "Simulated: devices that send CBOR, nearly JSON, JSON in a string, and Sparkplug B"
    iterations: 0
    rate: 0.5
    messages:
      - {subject: demo.devices.thermostat, format: cbor, text: '{"t": "${random(19.5, 23.5):F32}", "heating": "${choice(true, false):BOOL}"}'}
      - {subject: demo.devices.weather, text: '{"pressure":"${random(995.0, 1025.0)}","humidity":nan,}'}
      - {subject: demo.devices.gateway, text: '{"from":"scale-2","body":"{\"qty\":${random(1, 9)}}"}'}
      # The birth names alias 1 Freezer/Temperature, an Int16, and alias 2 Freezer/Door open. The data has only aliases.
      - {subject: demo.spBv1.0.plant.NBIRTH.cold-store, base64: EhsKE0ZyZWV6ZXIvVGVtcGVyYXR1cmUQASACUAASGQoRRnJlZXplci9Eb29yIG9wZW4QAiALcAAYAA==}
      - {subject: demo.spBv1.0.plant.NDATA.cold-store, base64: EggQAVDu////DxIEEAJwABgB}
      - {subject: demo.spBv1.0.plant.NDATA.cold-store, base64: EggQAVDw////DxIEEAJwARgC}

adapters:
  - {name: demo-stuck, direction: output, bus: local, subject: demo.stuck, stream: DemoStuck}
