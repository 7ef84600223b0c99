wharf:
  target: test
  outputs:
    test:
      type: starrocks
      host: 127.0.0.1
      port: "{{ env_var('WHARF_MYSQL_PORT') | as_number }}"
      schema: "{{ env_var('DATABASE') }}"
      username: root
      password: ""
