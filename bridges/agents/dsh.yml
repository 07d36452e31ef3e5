# The user's own file, in place: a refreshed login that went to a copy would be lost to them.
- id: credentials
  config:
    path: !!js dshHomePath('..', 'users-dsh', '.credentials.yaml')
- insert:
    - { id: routedeck, name: ./dsh.mjs }
