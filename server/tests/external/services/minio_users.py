"""MinIO users with keys of their own."""

import secrets

from minio import MinioAdmin
from minio.credentials.providers import StaticProvider

from harness.minio_server import BUCKET, MinioServer


def add_reader(minio: MinioServer, directory: str) -> dict[str, str]:
    """Returns the OSS properties of a new user who can read only beneath `directory`."""
    admin = MinioAdmin(
        endpoint=minio.address,
        credentials=StaticProvider(minio.access_key, minio.secret_key),
        secure=False,
    )
    user, secret = secrets.token_hex(10), secrets.token_hex(20)
    grants = {"s3:ListBucket": BUCKET, "s3:GetObject": f"{BUCKET}/{directory}/*"}
    statements = [
        {"Effect": "Allow", "Action": [action], "Resource": [f"arn:aws:s3:::{resource}"]}
        for action, resource in grants.items()
    ]
    admin.user_add(user, secret)
    admin.policy_add(user, policy={"Version": "2012-10-17", "Statement": statements})
    admin.attach_policy([user], user=user)
    return minio.oss_properties() | {"fs.oss.accessKeyId": user, "fs.oss.accessKeySecret": secret}
