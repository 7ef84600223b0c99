select id, customer, amount, day from {{ ref("sales") }} where paid
