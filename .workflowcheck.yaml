decls: {}
