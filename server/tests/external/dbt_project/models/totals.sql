{{ config(materialized="table", distributed_by=["customer"]) }}

select customer, sum(amount) as total from {{ ref("paid_sales") }} group by customer
