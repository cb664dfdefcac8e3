"""Publishers, subscribers and simulators. See docs/programs.md; cep.programs adds what needs expressions."""
