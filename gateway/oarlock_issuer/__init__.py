"""The issuer: keeps the certificates of one Oarlock namespace valid, and trusted."""
