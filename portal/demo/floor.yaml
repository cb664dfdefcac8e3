# What `busboard up --demo` adds the first time. It can be edited or deleted like any other configuration.
streams:
  - name: DemoQuotes
    description: "Simulated: quotes, from typed Rendezvous fields"
    columns: {symbol: string, desk: string, bid: float, ask: float, size: integer}
  - name: DemoOrders
    description: "Simulated: each order when it is placed, and when it ends"
    columns: {id: long, symbol: string, side: string, qty: integer, price: float, book: string, status: string}
  - name: DemoCalls
    description: "Simulated: calls to three services"
    columns: {id: long, service: string, duration_us: long, ok: boolean}

adapters:
  - name: demo-quotes
    direction: input
    bus: local
    subject: demo.quotes.>
    stream: DemoQuotes
    columns: {desk: "SPLIT_PART($subject, '.', 3)"}
  - name: demo-orders
    direction: input
    bus: local
    subject: demo.orders.*
    stream: DemoOrders
    columns: {book: account.book}
  - {name: demo-calls, direction: input, bus: local, subject: demo.calls.*, stream: DemoCalls}

queries:
  - name: demo-service-times
    ccl: |
      INSERT INTO DemoServiceTimes
      SELECT service, COUNT(*) AS calls, AVG(duration_us) / 1000 AS mean_ms, MAX(duration_us) / 1000 AS worst_ms
      FROM DemoCalls KEEP 10 SECONDS
      GROUP BY service
      OUTPUT EVERY 1 SECOND
  - name: demo-stuck-orders
    ccl: |
      INSERT INTO DemoPlaced SELECT * FROM DemoOrders WHERE status = 'new';
      INSERT INTO DemoEnded SELECT * FROM DemoOrders WHERE status != 'new';

      -- Orders that are still open after seven seconds.
      INSERT INTO DemoStuck
      SELECT p.id, p.symbol, p.qty FROM DemoPlaced AS p, DemoEnded AS e
      MATCHING [7 SECONDS: p, !e] ON p.id = e.id;

metrics:
  - {schema: services.xml, from: DemoCalls}
