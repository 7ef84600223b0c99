{{ config(materialized="incremental", unique_key="id", distributed_by=["id"]) }}

select id, amount, day from {{ ref("sales") }}
{% if is_incremental() %}
where day >= (select max(day) from {{ this }})
{% endif %}
