/* The C side of Native.java. */
#include <jni.h>

static volatile unsigned long sink;

__attribute__((noipa)) static void burn_in_c(void)
{
	for (int i = 0; i < 50000; i++)
		sink += i;
}

JNIEXPORT void JNICALL Java_com_example_Native_down(JNIEnv *env, jclass class)
{
	burn_in_c();
	(*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "up", "()V"));
	sink++;
}
