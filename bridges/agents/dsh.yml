# Use the user's own file: they would lose a refreshed login that was written to a copy.
- id: credentials
  config:
    path: !!js dshHomePath('..', 'users-dsh', '.credentials.yaml')
- insert:
    - { id: routedeck, name: ./dsh.mjs }
