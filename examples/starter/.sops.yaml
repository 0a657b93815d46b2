creation_rules:
- path_regex: secrets/
  encrypted_regex: ^(data|stringData)$
  age: age1yxq9wwt27gfyc5u70c4m5jjc84gu3azv4sl8me2a8gujrzh8jgmql6mjy0
