version: 2
models:
  - name: latest
    columns:
      - name: id
        data_tests: [unique, not_null]
  - name: totals
    columns:
      - name: customer
        data_tests:
          - accepted_values:
              arguments:
                values: [Ada, Bo]
