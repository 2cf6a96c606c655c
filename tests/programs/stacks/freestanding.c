/* A program without libc, for 64 or 32 bits. */
__attribute__((noipa)) static void spin(void)
{
	for (volatile int i = 0; i < 60000000; i++)
		;
}

void _start(void)
{
	spin();
#ifdef __i386__
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0));
#else
	__asm__ volatile("syscall" : : "a"(60), "D"(0));
#endif
}
