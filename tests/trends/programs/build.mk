# make -j3 -f build.mk SECONDS: a parallel build of three objects for each of those seconds.
%.o:
	cc -O2 -c shapes.c -o /dev/null

.PHONY: $(MAKECMDGOALS)
$(MAKECMDGOALS): $(addsuffix .o,$(shell seq $$((3 * $(MAKECMDGOALS)))))
