# Example Prometheus alert rules, for a scrape job named "stockgate". See docs/monitoring.md.
# Gates that share a ledger report the same units, so those rules take the `max` and fire once.
groups:
  - name: stockgate
    rules:
      - alert: StockgateDown
        expr: up{job="stockgate"} == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "The gate at {{ $labels.instance }} does not answer, and the shop behind it may be down."

      - alert: StockgateOversold
        expr: max by (sale) (stockgate_sale_units{state="over"}) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.sale }}: {{ $value }} unit(s) taken beyond the total. Add stock or cancel orders."

      - alert: StockgateLedgerNotSelling
        expr: stockgate_ledger_selling == 0
        for: 15s
        labels: { severity: critical }
        annotations:
          summary: "The gate at {{ $labels.instance }} cannot use its ledger. `stockgate status` says why."

      - alert: StockgatePausedByDoubts
        # The pause ends and starts again by itself, so look back over it.
        expr: max_over_time(stockgate_alarm{code="doubt_pause"}[2m]) == 1
        labels: { severity: critical }
        annotations:
          summary: "Purchases at {{ $labels.instance }} keep ending in doubt. Check the shop and the route's `sold`."

      - alert: StockgateShopServerDown
        expr: stockgate_server_up == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "The shop's server {{ $labels.server }} refuses connections from {{ $labels.instance }}."

      - alert: StockgateUnitsInDoubt
        expr: max by (sale) (stockgate_sale_units{state="in_doubt"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.sale }}: {{ $value }} unit(s) in doubt. `stockgate doubts` lists them."

      - alert: StockgateShopSaturated
        expr: min_over_time(stockgate_server_slots{state="waiting"}[2m]) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "Requests keep waiting for a slot at {{ $labels.server }}."

      - alert: StockgateShopSlow
        expr: histogram_quantile(0.99, sum by (class, le) (rate(stockgate_shop_duration_seconds_bucket[2m]))) > 5
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The shop takes over 5 s for one {{ $labels.class }} request in a hundred."

      - alert: StockgateRecordsProblem
        expr: stockgate_alarm{code="records"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The gate at {{ $labels.instance }} cannot read the shop's records, or doubts them. See `stockgate status`."

      - alert: StockgateReloadFailed
        expr: stockgate_alarm{code="reload_failed"} == 1
        labels: { severity: warning }
        annotations:
          summary: "The gate at {{ $labels.instance }} refused its config file, and may not survive a restart."

      - alert: StockgateSwitchLeftOn
        expr: max by (code) (stockgate_alarm{code=~"paused|shed|busy"}) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "`{{ $labels.code }}` has been on for half an hour."
