# Every key that 0.1.0 reads. What names a host is switched off or never used, but for the NATS bus.
version: 1
buses:
  - {name: shop, kind: local, description: Orders, writable: true, metrics_depth: 1, rolling_size: 1GiB}
  - {name: out, kind: local, writable: true}
  - {name: floor, kind: nats, url: "nats://nats.invalid:4222", user: ada, password: not-a-real-password, subjects: [">"], exclude: ["noise.>"], writable: true}
  - {name: split, kind: nats, url: "nats://other.invalid", token: "env:TOKEN", subjects: ["a.>", "b.>"], partitions: 2, enabled: false}
  - {name: keyed, kind: nats, url: "nats://other.invalid", nkey: "env:NKEY", subjects: [a], enabled: false}
  - {name: filed, kind: nats, url: "tls://other.invalid", creds_file: secret.txt, certificate_file: certificate.pem, key_file: secret.txt, subjects: [a], enabled: false}
  - {name: signed, kind: nats, url: "tls://other.invalid", creds: "env:CREDS", ca_file: certificate.pem, certificate_file: certificate.pem, key: "env:KEY", subjects: [a], enabled: false}
  - {name: plant, kind: mqtt, url: "mqtts://mqtt.invalid", version: "5", qos: "1", publish_qos: "2", user: ada, password: "env:PASSWORD", ca_file: certificate.pem, certificate_file: certificate.pem, key: "env:KEY", enabled: false}
  - {name: cache, kind: redis, rolling_age: 24h, url: "rediss://redis.invalid", user: ada, password: "env:PASSWORD", ca_file: certificate.pem, certificate_file: certificate.pem, key: "env:KEY", enabled: false}
  - {name: desk, kind: rendezvous, daemon: "tcp:rv.invalid:7500", service: "7500", network: ";239.1.1.1", user: ada, enabled: false}
protobuf:
  - {name: shop, bus: shop, descriptor_set_file: ../../support/protos/shop.desc, bindings: [{subject: "proto.>", type: shop.Order}]}
streams:
  - name: Orders
    description: As they are placed
    columns: {n: long, service: string, duration_us: long, timestamp: timestamp}
  - {name: Readings, columns: {at: timestamp, value: float}, time_column: at, lateness_ms: 500, keep: KEEP 10 ROWS}
  - {name: Wide, columns: {id: long}, time: server}
tables:
  - name: Latest
    description: Each service's last order
    columns: {n: long, service: string}
    key: [service]
    from: Orders
    delete_when: n < 0
    replicas: 1
    partitions: 2
    batch_size: 50
    check_interval_ms: 4000
    reconnect_interval_ms: 2000
    preferred_leader: worker1
  - {name: Notes, columns: {id: long, text: string}, key: [id], replicas: 1}
  - {name: Shared, columns: {id: long}, key: [id], share: {bus: out, subject: tables.shared}, enabled: false}
  - {name: Followed, columns: {id: long}, key: [id], follow: {bus: out, subject: tables.followed}, enabled: false}
queries:
  - {name: sums, ccl: "INSERT INTO Sums SELECT COUNT(*) AS n, SUM(n) AS total FROM Orders"}
  - {name: recent, ccl: "INSERT INTO Recent SELECT SUM(n) AS total FROM Orders KEEP 25 ROWS", enabled: true}
  - {name: counts, ccl: "INSERT INTO Counts SELECT service, COUNT(*) AS n FROM Orders GROUP BY service", partitions: 2}
  - {name: greedy, ccl: "INSERT INTO Each SELECT id, COUNT(*) AS n FROM Wide GROUP BY id HAVING id < 0"}
  - {name: greedy-split, ccl: "INSERT INTO EachSplit SELECT id, COUNT(*) AS n FROM Wide GROUP BY id HAVING id < 0", partitions: 2}
adapters:
  - {name: in, direction: input, bus: shop, subject: "orders.*", stream: Orders, columns: {duration_us: took}}
  - name: out
    direction: output
    bus: out
    subject: copies
    stream: Orders
    certified: {name: out, ledger: out.ledger, listeners: [away], sync: true, request_old: true}
  - {name: by-service, direction: output, bus: out, subject_column: service, format: rendezvous, stream: Orders, enabled: false}
metrics:
  - {name: Calls, schema: calls.xml, from: Orders, lateness_ms: 1000, partitions: 2, enabled: true}
watches:
  - {bus: shop, subject: "orders.*"}
smtp: {host: mail.invalid, port: 587, security: starttls, from: busboard@example.com, user: ada, password: not-a-real-password}
schedules:
  - {name: trading, days: Mon-Fri, hours: ["08:00-12:00"], time_zone: Europe/Zurich}
destinations:
  - {name: notices, action: publish, params: {bus: out, subject: "alerts.${state}"}}
  - {name: mail, action: email, params: {to: a@example.com, cc: b@example.com, bcc: c@example.com, subject: "${rule}", body: "${text}"}}
  - {name: hook, action: webhook, params: {url: "https://hook.invalid/", authorization: Bearer not-a-real-token, text: "${text}"}}
  - {name: chat, action: apprise, params: {url: "jsons://chat.invalid/", title: "${rule}", body: "${text}"}}
rules:
  - name: slow
    description: An order took too long
    owner: ada
    stream: Orders
    key: [service]
    set: duration_us > 1000
    clear: duration_us = 0
    severity: critical
    actions: [{destination: notices}]
  - name: busy
    enabled: false
    hierarchy: Calls/C/H
    level: minutes
    evaluate: live
    set: Hits > 100
    hold: 2m
    no_data: clear
    no_data_after: 5m
    schedule: trading
    actions: [{action: client, params: {connection: desk}, when: set, repeat: recurring, every: 10m, max_count: 3}]
  - {name: lost, monitor: buses, set: "bus = 'none'"}
lists:
  - name: orders
    owner: ada
    messages: |
      {"subject": "orders.new", "time": "2020-01-01T00:00:00Z", "headers": {"desk": "bond"}, "reply": "answers", "text": "five"}
  - {name: captured, messages_file: messages.jsonl}
comparisons:
  - name: loose
    ignore: [sent_at]
    ignore_field_order: true
    ignore_item_order: true
    ignore_message_order: true
    compare_subjects: false
    compare_replies: true
    compare_headers: false
    tolerances: [{path: px, absolute: 0.01, relative: 0.001}]
    patterns: [{path: id, pattern: "ORD-[0-9]+"}]
variables:
  - {name: test, values: {desk: bond}}
databases:
  - {name: crm, url: "postgresql://ada:not-a-real-password@crm.invalid/crm"}
programs:
  - name: greeter
    kind: publisher
    description: It has finished
    owner: ada
    bus: out
    iterations: 3
    rate: 100
    messages: [{subject: hello, text: "${counter}"}]
  - name: echo
    kind: simulator
    bus: shop
    subject: "orders.*"
    text: took
    regex: "s[0-9]"
    where: n >= 0
    invert: false
    in_turn: true
    pause: 1ms
    stop_count: 1000
    stop_when: n > 1000
    table_size: 5
    responses: [{subject: echoes, forward: true, reply: false, when: n >= 0, delay: "0", fields: {n: n}}]
  - name: asker
    kind: publisher
    enabled: false
    transport: {kind: nats, url: "nats://other.invalid"}
    variables: {desk: swap}
    variable_set: test
    seed: 7
    record: true
    certified: {name: asker, time_limit: 1h}
    rows: [{qty: 2}]
    interval: 1s
    timeout: 2s
    wait_for_replies: true
    require_replies: true
    messages:
      - {subject: ask, reply: inbox, headers: ["desk: ${desk}"], text: '{"qty": 0}', format: msgpack, values: {qty: "${qty}"}}
    expected: [{base64: AAE=}]
    rules: {ignore: [sent_at]}
  - {name: from-saved, kind: publisher, enabled: false, message_list: orders, database: crm, select: SELECT 1 AS qty, comparison: loose, expected_file: messages.jsonl}
  - {name: from-files, kind: publisher, enabled: false, messages_file: messages.jsonl, rows_file: rows.csv}
  - name: brief
    kind: subscriber
    enabled: false
    subject: ask
    stop_after: 1m
    responses:
      - {reply: true, headers: ["desk: bond"], text: '{"qty": 0}', format: msgpack, values: {qty: "1"}}
      - {reply: true, base64: AAE=}
dashboards:
  - name: floor
    title: The floor
    owner: ada
    home: true
    range: 15m
    panels:
      - {kind: chart, title: Orders, hierarchy: Calls/C/H, measurement: Hits, level: minutes, rule: busy, x: 0, y: 0, width: 8, height: 3}
      - {kind: number, hierarchy: Calls/C/H, measurement: Sum, path: ['"s1"'], latest: true}
      - {kind: top, hierarchy: Calls/C/H, measurement: Hits, limit: 3, ascending: true}
      - {kind: alerts, severity: [critical]}
      - {kind: feed, bus: shop, subject: "orders.*", where: n > 1}
      - {kind: table, table: Latest, sort: n, descending: true}
roles:
  - name: support
    description: The help desk
    level: operator
    buses: [{bus: shop, subjects: ["orders.>"], exclude: [orders.s0], publish: [orders.test]}]
    masks: [{fields: [card], bus: shop, subject: "orders.>"}]
    streams: [Orders]
    tables: [Latest]
    metrics: [Calls]
    alerts: [slow]
    recordings: [morning]
    dashboards: [floor]
sign_on:
  - name: staff
    label: your staff account
    issuer: https://login.invalid
    client_id: busboard
    client_secret: not-a-real-secret
    basic_auth: true
    scopes: openid groups
    groups_claim: realm_access.roles
    groups: {helpdesk: support}
    default_role: viewer
    enabled: false
