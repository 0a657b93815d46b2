apiVersion: v1
data:
    password: ENC[AES256_GCM,data:J0jNyBW0P/Mk5SJc/FSClQ==,iv:o34Q1zFi75JZhm7xd/HpB567FeVHEY4l9kEqojunKmU=,tag:vuvNiaL/H8UI+gBGRB+V8g==,type:str]
kind: Secret
metadata:
    name: database
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSAra2doc215SFZkNCt5MW1Z
            NDRoeVZkR040S1BsMHdqMENXamkzK1U3V2trCmwvOVBSaEk2U0kxWTNWMlNDUTQz
            cU8yT0xuWmQvSDYxQ3VmZlg1WTRpMjQKLS0tIEpFMG10VXpIMUl6WFZKTUt6Rlk4
            eVFyR3oyakhWSXJ3bzFlQ0U2cjhYT2cKdvLp34K8VrET0b/w7T/8FsthDIjcO0Sd
            9e/5BzDdy9C8ByKwamr1zoSg1iwhSfWTQq1jRiY9Wa8nq5FuRMAFxA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1yxq9wwt27gfyc5u70c4m5jjc84gu3azv4sl8me2a8gujrzh8jgmql6mjy0
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2027-01-04T12:19:09Z"
    mac: ENC[AES256_GCM,data:rhMaxs+FJf5Bpx6ZYsgA7bJ6nDwo7e7nL+P2U8QlGNTfptyrn0ocMJPHk2v6rE7wd4nkLOpz0KK2otJQ25avYZgYrBlSX2SHmqGEf0oD2EE64GgPb4FhFT9vBQILDqnsYC6bOqSsb+Ewokgojk3tDXp3TC8S7HBayXl8/+FRgsw=,iv:wyOa7j8Dz5ExBxVZt+ZidSwVUgYauX3fvVTjw62vZf0=,tag:p4OzRNMAHHdMg+NoB66iXQ==,type:str]
    version: 3.13.1
